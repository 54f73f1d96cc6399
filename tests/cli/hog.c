/*
 * hog reserve|acquire QUEUE: a client that holds a queue up, as the command itself never does.
 * It prints "ready", and lets go at the end of its stdin.
 */
#include <stdio.h>
#include <string.h>

#include <emberq/emberq.h>

int main(int argc, char **argv)
{
    emberq *queue;
    emberq_message message;
    void *room;

    if (argc != 3 || emberq_open(&queue, argv[2], NULL) < 0 ||
        (strcmp(argv[1], "reserve") ? emberq_acquire(queue, &message, EMBERQ_FOREVER)
                                    : emberq_reserve(queue, &room, 1, EMBERQ_FOREVER)) < 0) {
        fprintf(stderr, "hog: %s\n", argc == 3 ? emberq_error() : "wrong usage");
        return 1;
    }
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    emberq_close(queue);
    return 0;
}
