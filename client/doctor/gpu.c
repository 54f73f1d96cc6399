/* The checks of GPU drivers and runtimes. They only look at files: loading a runtime can hang. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor/doctor.h"

#define SYSTEM_LIBRARIES "/usr/lib/*-linux-gnu:/usr/lib64:/usr/lib:/usr/local/lib"

static const struct vendor {
    const char *name;
    const char *module;  /* exists while the kernel driver is loaded */
    const char *device;  /* what a process opens */
    const char *runtime; /* a library, as a pattern */
    const char *compiler;
    const char *libraries, *programs; /* its own places for those two */
    const char *access_fix, *runtime_fix;
} vendors[] = {
    {"AMD", "/sys/module/amdgpu", "/dev/kfd", "libamdhip64.so.*", "hipcc", "/opt/rocm/lib",
     "/opt/rocm/bin",
     "join the render group and log in again; give a container --device /dev/kfd --device /dev/dri",
     "install ROCm, or Debian's libamdhip64-dev"},
    {"NVIDIA", "/proc/driver/nvidia", "/dev/nvidiactl", "libcuda.so.*", "nvcc",
     "/usr/local/nvidia/lib64", "/usr/local/cuda/bin",
     "run nvidia-modprobe -c 0 -u, and join the device's group; give a container --gpus all",
     "install the driver's libraries; give a container --gpus all"},
};

/* Looks in a list of folders, which may be NULL, that is written like $PATH. */
static bool search(const char *folders, const char *name, char *found)
{
    for (const char *folder = folders; folder && *folder; folder += *folder == ':') {
        int length = (int)strcspn(folder, ":");
        glob_t matches;

        snprintf(found, PATH_MAX, "%.*s/%s", length, folder, name);
        folder += length;
        if (glob(found, 0, NULL, &matches) != 0)
            continue;
        snprintf(found, PATH_MAX, "%s", matches.gl_pathv[0]);
        globfree(&matches);
        return true;
    }
    return false;
}

static void check_device(struct doctor *doctor, const struct vendor *vendor)
{
    if (access(vendor->device, R_OK | W_OK) == 0) {
        find(doctor, VERDICT_OK, "%s driver: %s is open to you", vendor->name, vendor->device);
        return;
    }
    find(doctor, VERDICT_WARN, "%s driver: %s: %m", vendor->name, vendor->device);
    prescribe("%s", vendor->access_fix);
}

/* Returns whether the vendor's driver is here. */
static bool check_vendor(struct doctor *doctor, const struct vendor *vendor)
{
    bool has_driver = access(vendor->module, F_OK) == 0 || access(vendor->device, F_OK) == 0;
    char path[PATH_MAX];

    if (has_driver)
        check_device(doctor, vendor);
    if (search(getenv("LD_LIBRARY_PATH"), vendor->runtime, path) ||
        search(vendor->libraries, vendor->runtime, path) ||
        search(SYSTEM_LIBRARIES, vendor->runtime, path)) {
        find(doctor, VERDICT_OK, "%s runtime: %s", vendor->name, path);
    } else if (has_driver) {
        find(doctor, VERDICT_WARN, "%s runtime: no %s in the usual places", vendor->name,
             vendor->runtime);
        prescribe("%s", vendor->runtime_fix);
    }
    if (search(getenv("PATH"), vendor->compiler, path) ||
        search(vendor->programs, vendor->compiler, path))
        find(doctor, VERDICT_OK, "%s compiler: %s", vendor->name, path);
    else if (has_driver)
        find(doctor, VERDICT_NOTE, "%s compiler: no %s; install it to build kernels here",
             vendor->name, vendor->compiler);
    return has_driver;
}

void check_gpus(struct doctor *doctor)
{
    bool any = false;

    for (size_t i = 0; i < sizeof vendors / sizeof *vendors; i++)
        any |= check_vendor(doctor, &vendors[i]);
    if (!any)
        find(doctor, VERDICT_NOTE, "no AMD or NVIDIA driver; kernels can run on the host back end");
}
