#include "lease.h"

#include <pthread.h>
#include <sys/mman.h>

#include "fork.h"
#include "reservation.h"

/* It lies in a mapping of its own, behind the bytes. */
struct copy {
    struct pages of;
    struct copy *next;
};

static _Thread_local bool is_expected;
static _Thread_local struct copy *copies;

void fork_expect(void)
{
    is_expected = true;
}

static void add_copy(struct pages pages)
{
    char *bytes = mmap(NULL, pages.length + sizeof(struct copy), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (bytes == MAP_FAILED)
        return;
    memcpy(bytes, pages.start, pages.length);

    struct copy *copy = (struct copy *)(bytes + pages.length);

    *copy = (struct copy){pages, copies};
    copies = copy;
}

static void before(void)
{
    if (!is_expected)
        return;
    is_expected = false;
    for (struct handle *handle = all_handles; handle; handle = handle->next) {
        if (!handle->pins || !handle_is_open(handle))
            continue;
        for (const struct lease *lease = handle->leases; lease; lease = lease->next)
            if (lease->pins && lease != handle->moving && lease->message.size)
                add_copy(pages_around(lease->message.data, lease->message.size));
        if (handle->reservation)
            add_copy(handle->reservation->window);
    }
}

static void in_parent(void)
{
    while (copies) {
        struct copy copy = *copies;

        munmap((char *)copies - copy.of.length, copy.of.length + sizeof copy);
        copies = copy.next;
    }
}

static void in_child(void)
{
    handles_note_fork();
    for (struct copy *copy = copies; copy; copy = copy->next)
        mremap((char *)copy - copy->of.length, copy->of.length, copy->of.length,
               MREMAP_MAYMOVE | MREMAP_FIXED, copy->of.start);
    in_parent();
}

void fork_watch(void)
{
    pthread_atfork(before, in_parent, in_child);
}
