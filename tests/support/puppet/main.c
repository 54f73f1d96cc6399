#include "support/puppet/puppet.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "soak/message.h"

static char answer[1 << 18];
static size_t answer_length;

uint32_t command_number(const struct command *command, size_t index)
{
    return index < command->count ? strtoul(command->words[index], NULL, 10) : 0;
}

size_t command_message_count(const struct command *command)
{
    return strchr(command->rest, ':') ? command->count : 1;
}

const emberq_slice *command_messages(const struct command *command)
{
    static char *messages[WORDS_MAX];
    static emberq_slice slices[WORDS_MAX];

    if (!strchr(command->rest, ':')) {
        *slices = (emberq_slice){command->rest, strlen(command->rest)};
        return slices;
    }
    for (size_t i = 0; i < command->count; i++) {
        const char *colon = strchr(command->words[i], ':');
        uint32_t size = colon ? strtoul(colon + 1, NULL, 10) : 0;

        free(messages[i]);
        if (size < sizeof(struct label) || !(messages[i] = malloc(size)))
            abort();
        message_write(messages[i],
                      (struct label){.number = command_number(command, i), .size = size});
        slices[i] = (emberq_slice){messages[i], size};
    }
    return slices;
}

void say(const char *format, ...)
{
    va_list arguments;

    answer[answer_length++] = ' ';
    va_start(arguments, format);
    answer_length +=
        vsnprintf(answer + answer_length, sizeof answer - answer_length, format, arguments);
    va_end(arguments);
    if (answer_length >= sizeof answer - 1)
        abort();
}

uint32_t say_message(const void *data, size_t size, uint32_t deliveries)
{
    struct label label;
    uint32_t number = message_read(data, size, &label) ? label.number : 0;

    say("%u:%u", number, deliveries);
    return number;
}

static int command_run(const struct command *command, const char *name)
{
    const struct verb *const tables[] = {handle_verbs, kernel_verbs, log_verbs, process_verbs};

    for (size_t i = 0; i < sizeof tables / sizeof(const struct verb *); i++)
        for (const struct verb *verb = tables[i]; verb->name; verb++)
            if (!strcmp(verb->name, name))
                return verb->run(command);
    return -ENOSYS;
}

/* A test may have started a timer. */
static bool read_line(char *line, int capacity)
{
    while (!fgets(line, capacity, stdin)) {
        if (feof(stdin) || errno != EINTR)
            return false;
        clearerr(stdin);
    }
    return true;
}

int main(void)
{
    char line[1024];

    while (read_line(line, sizeof line)) {
        char words[sizeof line];
        char *rest = line;
        struct command command = {.timeout_ns = strtoll(line, &rest, 10)};

        rest[strcspn(rest, "\n")] = '\0';
        rest += strspn(rest, " ");

        const char *name = strsep(&rest, " ");

        command.rest = rest ? rest : "";
        rest = memcpy(words, command.rest, strlen(command.rest) + 1);
        while (command.count < WORDS_MAX && rest && *rest)
            command.words[command.count++] = strsep(&rest, " ");
        answer_length = 0;

        int result = command_run(&command, name);

        if (result < 0)
            say("%s", emberq_error());
        printf("%d%.*s\n", result, (int)answer_length, answer);
        fflush(stdout);
    }
    logs_close();
    ports_close();
    handles_close();
    return 0;
}
