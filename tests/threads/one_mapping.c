/*
 * ThreadSanitizer takes two mappings of one file for unrelated memory, and every handle has its
 * own. Linked with --wrap, this makes the handles of a process share them, so that it sees a race
 * between two handles.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

void *__real_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset);
int __real_munmap(void *address, size_t length);
int __wrap_munmap(void *address, size_t length);

static struct shared_mapping {
    void *address;
    ino_t inode;
    off_t offset;
    size_t length;
    unsigned users;
} mappings[1024];

#define MAPPINGS_END (mappings + sizeof mappings / sizeof *mappings)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct shared_mapping *find_or_make_room(ino_t inode, off_t offset, size_t length)
{
    struct shared_mapping *unused = NULL;

    for (struct shared_mapping *mapping = mappings; mapping < MAPPINGS_END; mapping++) {
        if (!mapping->users)
            unused = mapping;
        else if (mapping->inode == inode && mapping->offset == offset && mapping->length == length)
            return mapping;
    }
    if (!unused)
        abort();
    *unused = (struct shared_mapping){NULL, inode, offset, length, 0};
    return unused;
}

void *__wrap_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
    struct stat file;

    if (flags != MAP_SHARED || !(protection & PROT_WRITE) || fstat(fd, &file) < 0)
        return __real_mmap(address, length, protection, flags, fd, offset);
    pthread_mutex_lock(&lock);

    struct shared_mapping *mapping = find_or_make_room(file.st_ino, offset, length);

    if (!mapping->users)
        mapping->address = __real_mmap(address, length, protection, flags, fd, offset);
    address = mapping->address;
    mapping->users += address != MAP_FAILED;
    pthread_mutex_unlock(&lock);
    return address;
}

int __wrap_munmap(void *address, size_t length)
{
    unsigned others = 0;

    pthread_mutex_lock(&lock);
    for (struct shared_mapping *mapping = mappings; mapping < MAPPINGS_END; mapping++)
        if (mapping->users && mapping->address == address)
            others = --mapping->users;
    pthread_mutex_unlock(&lock);
    return others ? 0 : __real_munmap(address, length);
}
