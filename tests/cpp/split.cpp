/* One of a program's files. Each opens the same types, and says where they turned out to be. */
#include <emberq/emberq.hpp>

extern "C" int outstanding; /* allocations of the stand-in for a GPU's runtime */

#ifdef EMBERQ_GPU_COMPILER
__constant__ embq::push_ref<int> findings;
__device__ embq::counter found;
#endif

#ifdef HOST_KERNEL
EMBERQ_KERNEL(idle, embq::push_ref<int>, port)
{
    (void)port;
}
#endif

template <class Call> static const char *outcome(Call call)
{
    try {
        call();
        return "yes";
    } catch (const std::system_error &error) {
        return error.code() == std::errc::no_such_device ? "no" : "failed";
    }
}

void DESCRIBE()
{
    embq::push_port<int> port("split");
    int for_the_port = outstanding;
    embq::fifo<int> fifo(1);

    printf("port=%s fifo=%s cpus=%s kernels=%s\n", for_the_port ? "gpu" : "host",
           outstanding > for_the_port ? "gpu" : "heap", outcome([&] { fifo.push(1); }),
           outcome([&] { fifo.gpu(); }));
}

#ifndef EMBERQ_GPU_COMPILER
void describe_other();

int main() /* NOLINT(bugprone-exception-escape): that fails the test */
{
    DESCRIBE();
    describe_other();
    return outstanding;
}
#endif
