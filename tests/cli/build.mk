# What the tests of the command need.

CLI_UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/cli/test_*.c))

TEST_PROGRAMS += $(BUILD)/tests/cli/hog
PACKAGES += fish jq tmux zsh

$(BUILD)/obj/tests/cli/%.o: ALL_CPPFLAGS += -Iclient
tidy/tests/cli/%: TIDY_FLAGS += -Iclient

$(CLI_UNIT_TESTS): $(FORMAT_OBJECTS)

$(BUILD)/tests/cli/hog: $(call objects,tests/cli/hog.c) $(STATIC_LIB)
	$(LINK) $(CJSON_LIBS)

setup: $(BUILD)/tools/promtool

$(BUILD)/tools/promtool:
	@tests/cli/fetch-promtool $@
