/* main [DEVICE]: opens a port and closes it, and says what a stand-in for the runtime saw. */
#include <emberq/gpu.h>

extern int outstanding, contexts, copies;

int main(int argc, char **argv)
{
    emberq_port_options options = EMBERQ_PORT_OPTIONS_INIT;
    emberq_port *port;
    void *memory;

    if (argc > 1)
        options.device = EMBERQ_DEVICE((int)strtol(argv[1], NULL, 10));
    if (emberq_port_open(&port, "split", EMBERQ_PUSH, &options) < 0) {
        fprintf(stderr, "%s\n", emberq_error());
        return 1;
    }
    printf("on=%s ", outstanding ? "gpu" : "host");
    emberq_port_close(port);
    printf("copies=%d leaks=%d contexts=%d ", copies, outstanding, contexts);
    printf("heap=%s\n", emberq_device_allocate(&memory, 1) ? "refused" : "given");
    emberq_device_free(memory);
    return 0;
}
