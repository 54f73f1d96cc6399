# The daemon and the puppet, built again with crash points.

CRASH := $(BUILD)/obj/crash
PUPPET_OBJECTS := $(call objects,$(wildcard tests/support/puppet/*.c))
STEP_OBJECTS := $(CRASH)/tests/crash/step.o

# The host back end has no steps, so its objects are shared.
with_steps = $(filter $(BUILD)/obj/libq/emulator/%,$(1)) \
	$(patsubst $(BUILD)/obj/%,$(CRASH)/%,$(filter-out $(BUILD)/obj/libq/emulator/%,$(1)))

TEST_PROGRAMS += $(BUILD)/crash/emberqd $(BUILD)/crash/puppet
NEEDS_test-processes += util-linux

$(CRASH)/%.o: %.c $(BUILD)/flags/c
	$(call quiet,CC) mkdir -p $(@D) && \
		$(CC) $(ALL_CPPFLAGS) -DEMBERQ_CRASH_POINTS -include core/step.h $(ALL_CFLAGS) \
		-MMD -MP -c -o $@ $<

$(BUILD)/crash/emberqd: $(call with_steps,$(DAEMON_OBJECTS) $(CORE_OBJECTS)) $(STEP_OBJECTS)
	$(LINK) $(UV_LIBS) $(CJSON_LIBS)

$(BUILD)/crash/puppet: $(PUPPET_OBJECTS) $(call with_steps,$(LIB_OBJECTS)) $(STEP_OBJECTS)
	$(LINK) $(CJSON_LIBS)

tidy/tests/crash/step.c: TIDY_FLAGS += -DEMBERQ_CRASH_POINTS
