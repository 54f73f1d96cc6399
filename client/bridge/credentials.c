#include "bridge/credentials.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/report.h"

#define SECRET_MAX 2048
#define CREDS_MAX (1 << 20)
#define SEED_LENGTH 58

/* With room for each byte to be escaped. */
struct secret {
    char text[6 * SECRET_MAX + 1];
};

/* libnats puts a login into its JSON as it is. */
static const char *secret_escape(struct secret *secret, const char *text)
{
    char *end = secret->text;

    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte < ' ' || *byte == '"' || *byte == '\\')
            end += sprintf(end, "\\u%04x", *byte);
        else
            *end++ = (char)*byte;
    }
    *end = '\0';
    return secret->text;
}

static int refuse_file(struct link *link, const char *option)
{
    return link_fail(link, LINK_REFUSED, "cannot read the file of %s: %s", option, strerror(errno));
}

/* The first line of the file if there is one, else the variable, else "". */
static int secret_load(struct secret *secret, struct link *link, const char *option,
                       const char *path, const char *variable)
{
    char line[SECRET_MAX + 2] = "";
    const char *text = path ? line : getenv(variable);

    if (path) {
        FILE *file = fopen(path, "re");
        bool failed = !file || (!fgets(line, sizeof line, file) && ferror(file));
        int result = failed ? refuse_file(link, option) : CARRY_ON;

        if (file)
            fclose(file);
        if (failed)
            return result;
        line[strcspn(line, "\r\n")] = '\0';
        if (!*line)
            return link_fail(link, LINK_REFUSED, "the first line of %s is empty; put it there",
                             option);
    }
    if (text && strlen(text) > SECRET_MAX)
        return link_fail(link, LINK_REFUSED, "%s is longer than %d bytes", path ? option : variable,
                         SECRET_MAX);
    secret_escape(secret, text ? text : "");
    return CARRY_ON;
}

static int judge(struct link *link, natsStatus status, const char *complaint)
{
    return status ? link_fail(link, LINK_REFUSED, "%s", complaint) : CARRY_ON;
}

/* The first word of a file that has this start and at least this length, to be freed, or NULL. */
static char *find_word(const char *path, const char *start, size_t length)
{
    FILE *file = fopen(path, "re");
    char word[65536];
    bool found = false;

    if (!file)
        return NULL;
    while (!found && ftell(file) < CREDS_MAX && fscanf(file, "%65535s", word) == 1)
        found = !strncmp(word, start, strlen(start)) && strlen(word) >= length;
    fclose(file);
    return found ? strdup(word) : NULL;
}

/*
 * libnats can read a .creds file, but where a line ends in a CR or a space it takes the whole
 * file for the JWT, and sends the server the seed.
 */
static natsStatus creds_read_jwt(char **jwt, char **complaint, void *path)
{
    (void)complaint;
    *jwt = find_word(path, "eyJ", 0);
    return *jwt ? NATS_OK : NATS_ERR;
}

static bool signature_began_with_zero;

bool credentials_may_have_been_dropped(void)
{
    return signature_began_with_zero;
}

static natsStatus creds_sign(char **complaint, unsigned char **signature, int *size,
                             const char *nonce, void *path)
{
    char *seed = find_word(path, "SU", SEED_LENGTH);
    natsStatus status = seed ? nats_Sign(seed, nonce, signature, size) : NATS_ERR;

    (void)complaint;
    free(seed);
    signature_began_with_zero = status == NATS_OK && **signature == 0;
    return status;
}

/* libnats would look only once a server has answered, and then blame the connection. */
static bool creds_are_valid(void *path)
{
    unsigned char *signature = NULL;
    char *jwt = NULL;
    int size;
    bool valid = creds_read_jwt(&jwt, NULL, path) == NATS_OK &&
                 creds_sign(NULL, &signature, &size, "test", path) == NATS_OK;

    free(jwt);
    free(signature);
    return valid;
}

static int apply_login(natsOptions *options, struct link *link, const struct plan *plan)
{
    struct secret user, password = {""}, token = {""};
    void *creds = (void *)plan->settings.creds_file;
    natsStatus status = NATS_OK;

    if (secret_load(&password, link, "--password-file", plan->settings.password_file,
                    "NATS_PASSWORD") != CARRY_ON ||
        secret_load(&token, link, "--token-file", plan->settings.token_file, "NATS_TOKEN") !=
            CARRY_ON)
        return LINK_REFUSED;
    if (*password.text && !plan->settings.user)
        return link_fail(link, LINK_REFUSED, "a password needs a user; give --user");
    if (plan->settings.user && strlen(plan->settings.user) > SECRET_MAX)
        return link_fail(link, LINK_REFUSED, "--user is longer than %d bytes", SECRET_MAX);
    if (creds && !creds_are_valid(creds))
        return link_fail(
            link, LINK_REFUSED,
            "the file of --creds lacks a JWT or a valid seed; give a user's .creds file");
    if (plan->settings.user)
        status = natsOptions_SetUserInfo(options, secret_escape(&user, plan->settings.user),
                                         password.text);
    if (!status && *token.text)
        status = natsOptions_SetToken(options, token.text);
    if (!status && creds)
        status = natsOptions_SetUserCredentialsCallbacks(options, creds_read_jwt, creds, creds_sign,
                                                         creds);
    return judge(link, status, "out of memory");
}

static int apply_tls(natsOptions *options, struct link *link, const struct plan *plan)
{
    if (!plan->address.tls)
        return CARRY_ON;

    /* Whether libnats checks the name by itself depends on how it was built. */
    natsStatus status = natsOptions_SetSecure(options, true);
    int result =
        judge(link, status ? status : natsOptions_SetExpectedHostname(options, link->server->host),
              "this libnats was built without TLS; install one with it");

    if (result == CARRY_ON && plan->settings.ca_file)
        result = judge(link, natsOptions_LoadCATrustedCertificates(options, plan->settings.ca_file),
                       "the file of --tls-ca holds no certificate; give one in PEM");
    if (result == CARRY_ON && plan->settings.cert_file)
        result =
            judge(link,
                  natsOptions_LoadCertificatesChain(options, plan->settings.cert_file,
                                                    plan->settings.key_file),
                  "--tls-cert and --tls-key are not a certificate and its key; give them in PEM");
    return result;
}

int credentials_apply(natsOptions *options, struct link *link, const struct plan *plan)
{
    const struct {
        const char *option;
        const char *path;
    } files[] = {
        {"--creds", plan->settings.creds_file},
        {"--tls-ca", plan->settings.ca_file},
        {"--tls-cert", plan->settings.cert_file},
        {"--tls-key", plan->settings.key_file},
    };

    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        if (files[i].path && access(files[i].path, R_OK) < 0)
            return refuse_file(link, files[i].option);

    int result = apply_login(options, link, plan);

    return result == CARRY_ON ? apply_tls(options, link, plan) : result;
}

int credentials_init(const struct plan *plan)
{
    struct link link = {.server = plan->address.servers};
    natsOptions *options;

    /* libnats would trust the system's authorities as well as the given ones. */
    if (plan->settings.ca_file &&
        (setenv("SSL_CERT_FILE", "/dev/null", true) || setenv("SSL_CERT_DIR", "/dev/null", true)))
        return report(STATUS_FAILED, "out of memory");
    if (natsOptions_Create(&options) != NATS_OK)
        return report(STATUS_FAILED, "out of memory");

    int result = credentials_apply(options, &link, plan);

    natsOptions_Destroy(options);
    return result == CARRY_ON ? STATUS_DONE : report(STATUS_FAILED, "%s", link.trouble);
}
