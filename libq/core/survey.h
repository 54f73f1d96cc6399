/* Looking at a whole queue while it is in use, without taking anything. */
#pragma once

#include "core/hold.h"

/* Nothing is queued, on its way in or held. */
bool survey_is_empty(struct view *view);

/* The queue is sealed, no push port is open and every ring is drained. */
bool survey_rings_have_ended(struct view *view);

/* That, and nothing is held: no message will ever come again. */
bool survey_has_ended(struct view *view);

/* Whether any entry of a tray is in use. */
bool survey_tray_is_used(const struct region *tray);
