/* A held message. It goes back when it is dropped, and never while a view can still reach it. */
#pragma once

#include "handle.h"

struct lease {
    PyObject ob_base;
    struct handle *handle; /* NULL once it has ended */
    emberq_message message;
    uint64_t thread;  /* that acquired it */
    size_t pins;      /* views, and copies or a move that are under way */
    bool is_given_up; /* it goes back with its last pin */
    bool is_settled;
    bool is_inherited;          /* known once it has ended */
    struct lease *next, **link; /* among its handle's */
};

/* Takes over a claim and a message, unless it fails. */
PyObject *lease_new(struct handle *handle, const emberq_message *message);

/* Hands it back, now or with its last view. */
void lease_give_up(struct lease *lease);
