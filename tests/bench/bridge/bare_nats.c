/*
 * What a program would do with libnats and no queue, at the bridge's default window:
 *
 *   bare-nats publish|consume URL COUNT
 *
 * The stream "s" and its consumer "emberq" exist. A message is its number, then zeros.
 */
#include <string.h>

#include <nats/nats.h>

#define WINDOW 1024
#define PATIENCE_MS 60000

struct message {
    uint64_t number;
    char rest[56];
};

_Noreturn static void fail(const char *why)
{
    fprintf(stderr, "bare-nats: %s\n", why);
    _Exit(1);
}

static void must(natsStatus status)
{
    if (status != NATS_OK)
        fail(natsStatus_GetText(status));
}

static void on_refusal(jsCtx *jetstream, jsPubAckErr *error, void *context)
{
    (void)jetstream, (void)context;
    fail(error->ErrText);
}

static void publish(jsCtx *jetstream, uint64_t count)
{
    for (struct message message = {0}; message.number < count; message.number++)
        must(js_PublishAsync(jetstream, "s", &message, sizeof message, NULL));
    must(js_PublishAsyncComplete(jetstream, &(jsPubOptions){.MaxWait = PATIENCE_MS}));
}

static void consume(jsCtx *jetstream, uint64_t count)
{
    jsSubOptions bound = {.Stream = "s", .Consumer = "emberq"};
    natsSubscription *subscription;

    must(js_PullSubscribe(&subscription, jetstream, "s", "emberq", NULL, &bound, NULL));
    for (struct message expected = {0}; expected.number < count;) {
        uint64_t left = count - expected.number;
        natsMsgList batch;

        must(natsSubscription_Fetch(&batch, subscription, left < WINDOW ? (int)left : WINDOW,
                                    PATIENCE_MS, NULL));
        for (int i = 0; i < batch.Count; i++, expected.number++) {
            if (natsMsg_GetDataLength(batch.Msgs[i]) != sizeof expected ||
                memcmp(natsMsg_GetData(batch.Msgs[i]), &expected, sizeof expected) != 0)
                fail("a message is lost, repeated or corrupt");
            must(natsMsg_Ack(batch.Msgs[i], NULL));
        }
        natsMsgList_Destroy(&batch);
    }
}

int main(int argc, char **argv)
{
    jsOptions options = {
        .PublishAsync = {.MaxPending = WINDOW, .StallWait = PATIENCE_MS, .ErrHandler = on_refusal},
    };
    natsConnection *connection;
    jsCtx *jetstream;

    if (argc != 4)
        fail("usage: bare-nats publish|consume URL COUNT");
    must(natsConnection_ConnectTo(&connection, argv[2]));
    must(natsConnection_JetStream(&jetstream, connection, &options));
    (strcmp(argv[1], "publish") ? consume : publish)(jetstream, strtoull(argv[3], NULL, 10));
    must(natsConnection_FlushTimeout(connection, PATIENCE_MS));
    return 0;
}
