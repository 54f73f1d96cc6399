#include "quota.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/units.h"

struct account *quota_account(struct quota *quota, uid_t uid)
{
    struct account *account = quota->accounts;

    while (account && account->uid != uid)
        account = account->next;
    if (!account && (account = malloc(sizeof *account))) {
        *account = (struct account){.next = quota->accounts, .quota = quota, .uid = uid};
        quota->accounts = account;
    }
    return account;
}

void quota_free(struct quota *quota)
{
    for (struct account *account; (account = quota->accounts);) {
        quota->accounts = account->next;
        free(account);
    }
}

uint64_t account_memory_limit(const struct account *account)
{
    const struct limits *limits = &account->quota->limits;

    if (limits->user_memory)
        return limits->user_memory;
    return account->uid == 0 || account->uid == geteuid() ? limits->memory : limits->memory / 2;
}

int account_check(const struct account *account, uint64_t bytes, const struct charge *refund,
                  struct refusal *refusal)
{
    const struct quota *quota = account->quota;
    uint64_t all = quota->memory - (refund ? refund->bytes : 0);
    uint64_t own = account->memory - (refund && refund->account == account ? refund->bytes : 0);

    if (all + bytes > quota->limits.memory)
        return refuse(refusal, EDQUOT,
                      "this needs %s, and %s of the daemon's memory limit of %s is in use; delete "
                      "a queue and end its clients, or raise emberqd's --max-memory",
                      units_size(bytes).text, units_size(all).text,
                      units_size(quota->limits.memory).text);
    if (own + bytes > account_memory_limit(account))
        return refuse(refusal, EDQUOT,
                      "this needs %s, and %s of user %u's memory limit of %s is in use; delete a "
                      "queue and end its clients, or raise emberqd's --max-user-memory",
                      units_size(bytes).text, units_size(own).text, account->uid,
                      units_size(account_memory_limit(account)).text);
    return 0;
}

void charge_set(struct charge *charge, uint64_t bytes)
{
    if (!charge->account)
        return;
    charge->account->memory += bytes - charge->bytes;
    charge->account->quota->memory += bytes - charge->bytes;
    charge->bytes = bytes;
}
