# What the tests of the command need.

CLI_UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/cli/test_*.c))

NEEDS_check += fish jq promtool? tmux zsh

$(BUILD)/obj/tests/cli/%.o: ALL_CPPFLAGS += -Iclient
tidy/tests/cli/%: TIDY_FLAGS += -Iclient

$(CLI_UNIT_TESTS): $(FORMAT_OBJECTS)
