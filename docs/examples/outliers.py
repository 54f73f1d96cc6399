"""outliers.py QUEUE: a PyTorch extension pushes a tensor's outliers, and Python gets tensors back.

It needs ninja and the GPU's compiler. With no GPU, the same kernel runs on the host back end.
"""

import sys

import torch
from torch.utils.cpp_extension import load_inline

import emberq

DECLARATION = "void push_outliers(torch::Tensor values, float limit, std::string port, long stream)"
SOURCE = r"""
#include <emberq/gpu.h>

struct search { emberq_gpu port; const float *values; emberq_u64 count; float limit; };

EMBERQ_KERNEL(outliers, search, job)
{
    for (emberq_u64 i = emberq_grid_thread(); i < job.count; i += emberq_grid_threads()) {
        struct { int index; float value; } hit = {(int)i, job.values[i]};

        if (hit.value > job.limit)
            emberq_gpu_push_value(job.port, &hit, 10000000000L);
    }
}
""" + DECLARATION + r"""
{
    search job = {{}, values.data_ptr<float>(), (emberq_u64)values.numel(), limit};
    emberq_stream on = (emberq_stream)stream;

    TORCH_CHECK(values.is_contiguous() && port.size() == sizeof job.port);
    memcpy(&job.port, port.data(), sizeof job.port);
    TORCH_CHECK(values.is_cuda() || !emberq_stream_create(&on));

    const char *failure = EMBERQ_LAUNCH(on, outliers, 16, 128, &job);

    if (!values.is_cuda())
        emberq_stream_destroy(on);  // which waits, as PyTorch's own work on the CPU does
    TORCH_CHECK(!failure, failure);
}
"""


def main(name: str) -> None:
    options = list(emberq.compiler_options())
    if torch.cuda.is_available():
        device, runtime, stream = "cuda", None, torch.cuda.current_stream().cuda_stream
        build = dict(cpp_sources=f"{DECLARATION};", cuda_sources=SOURCE, extra_cuda_cflags=options)
    else:
        device, runtime, stream = "cpu", "host", 0
        build = dict(cpp_sources=SOURCE, extra_cflags=options, extra_ldflags=["-lemberq"])
    extension = load_inline("outliers", functions="push_outliers", **build)

    values = torch.arange(100_000.0, device=device) % 1000
    hits = torch.empty(int((values > 990).sum()), 2, dtype=torch.int32)
    with emberq.Queue(name) as queue, emberq.Port(name, emberq.PUSH, runtime=runtime) as port:
        extension.push_outliers(values, 990, bytes(port), stream)
        try:
            done = 0
            while done < len(hits):
                done += queue.pop_records(hits[done:].numpy(), timeout=10)
        finally:
            port.stop()
            values = values.cpu()  # waits for the kernel

    indices, found = hits[:, 0], hits[:, 1].view(torch.float32)
    print(f"Outliers on {device}: {len(indices.unique())},",
          f"{int((values[indices] == found).sum())} right")


if __name__ == "__main__":
    main(sys.argv[1])
