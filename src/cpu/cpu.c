/* Opening the CPU, and its memory. */
#include "cpu/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/heap.h"
#include "base/report.h"
#include "cpu/team.h"

extern const Ops cpu_ops_baseline, cpu_ops_avx2, cpu_ops_avx512;

typedef struct InstructionSet {
    const char *name;
    const Ops *kernels;
    bool usable;
} InstructionSet;

static InstructionSet usable_set(int index)
{
    const InstructionSet sets[] = {
#if defined(__x86_64__)
        {"AVX-512", &cpu_ops_avx512,
         __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
             __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")},
        {"AVX2", &cpu_ops_avx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")},
        {"SSE2", &cpu_ops_baseline, true},
#else
        {"NEON", &cpu_ops_baseline, true},
#endif
    };
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (sets[i].usable && index-- == 0)
            return sets[i];
    return (InstructionSet){0};
}

const char *cpu_instruction_set(int index)
{
    return usable_set(index).name;
}

static void close_cpu(Device *device)
{
    free(device);
}

static MemoryRoom room(Device *device)
{
    /* Tensors are not all: the threads' stacks, the batches and a checkpoint's header must still fit beside them. */
    size_t margin = (size_t)(32 + 8 * cpu_threads(device)) << 20;
    MemoryRoom left = machine_memory_room();
    left.bytes -= MIN(left.bytes, margin + left.bytes / 64);
    return left;
}

/* Straight from the kernel, so that what is released is really given back. */
static Status allocate(Device *device, size_t bytes, void **data)
{
    (void)device;
    void *pages = mmap(NULL, MAX(bytes, 1), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return fail(TRANSLATE_OUT_OF_MEMORY, "the system refused %s", format_bytes(bytes).text);
    madvise(pages, bytes, MADV_HUGEPAGE); /* a wish: products run a few per cent faster when it is granted */
    *data = pages;
    return OK;
}

static void release(Device *device, void *data, size_t bytes)
{
    (void)device;
    munmap(data, MAX(bytes, 1));
}

static Status upload(Device *device, Tensor to, const void *host)
{
    (void)device;
    memcpy(to.data, host, tensor_bytes(to));
    return OK;
}

static Status download(Device *device, void *host, Tensor from)
{
    (void)device;
    memcpy(host, from.data, tensor_bytes(from));
    return OK;
}

static Status clear(Device *device, Tensor tensor)
{
    PARALLEL(device, tensor_count(tensor)) {
        Range bytes = team_share(team, (int64_t)tensor_bytes(tensor), 64);
        memset((char *)tensor.data + bytes.begin, 0, (size_t)(bytes.end - bytes.begin));
    }
    return OK;
}

static Status finish(Device *device)
{
    (void)device;
    return OK;
}

Status cpu_open_kernels(int threads, const char *name, const Ops *kernels, Device **device)
{
    Cpu *cpu;
    TRY(NEW(cpu, 1, "the CPU back end"));
    cpu->threads = threads;
    cpu->ops = *kernels;
    cpu->ops.close = close_cpu;
    cpu->ops.room = room;
    cpu->ops.allocate = allocate;
    cpu->ops.release = release;
    cpu->ops.upload = upload;
    cpu->ops.download = download;
    cpu->ops.clear = clear;
    cpu->ops.finish = finish;
    cpu->device = (Device){.ops = &cpu->ops, .name = "cpu"};
    cpu->device.quantises = kernels != &cpu_ops_baseline; /* those have no fast product of bytes */
    cpu->device.cached_sentences = 24 * MAX(threads, 2);
    snprintf(cpu->device.description, sizeof cpu->device.description, "%d thread%s, %s", threads,
             threads == 1 ? "" : "s", name);
    *device = &cpu->device;
    return OK;
}

void cpu_multiply_with(Device *device, Bf16Unit unit)
{
    ((Cpu *)device)->bf16 = unit;
    device->mode.precision = unit ? PRECISION_BF16 : PRECISION_FP32;
}

Status cpu_open(int threads, const char *instruction_set, Device **device)
{
    InstructionSet set;
    for (int index = 0; (set = usable_set(index)).name; index++)
        if (!instruction_set || strcmp(instruction_set, set.name) == 0)
            return cpu_open_kernels(threads, set.name, set.kernels, device);
    return fail(TRANSLATE_USAGE, "this processor cannot run %s; its best is %s", instruction_set, usable_set(0).name);
}
