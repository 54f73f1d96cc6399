/*
 * Showing the waiting messages, in about the order that they would go out. Consumers may take one
 * at any moment, so each is copied first and shown only if it is still waiting afterwards.
 */
#pragma once

#include <emberq/emberq.h>

#include "core/view.h"

/* `*verdict` is what ended the walk, if `visit` did. */
int peek_all(struct view *view, emberq_visitor *visit, void *context, int *verdict);
