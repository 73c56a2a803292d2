/* Products whose factors are rounded to bf16, and whose sums are single precision. */
#pragma once

#include "cpu/kernels/extensions.h"
#include "cpu/kernels/product.h"

/* A thread's block holds two numbers in each word: the right factor's BF16_DEPTH by BF16_WIDTH, the left one's
 * PATCH_ROWS by BF16_DEPTH, room to transpose a panel, and the sums of one patch, PATCH_ROWS by PANEL. */
enum { PATCH_ROWS = 2 * AMX_SIDE, BF16_DEPTH = 512, BF16_WIDTH = 512 };
enum { BF16_BLOCK_FLOATS = BF16_DEPTH / 2 * (BF16_WIDTH + PATCH_ROWS + PANEL) + PATCH_ROWS * PANEL };

#define bf16_product KERNEL(bf16_product)

/* Computes one block of the result. It exists only WITH_EXTENSIONS. */
void bf16_product(const Multiplier *multiplier, const Product *product, Block block);
