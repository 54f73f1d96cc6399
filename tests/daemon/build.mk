# The daemon's tests are found by name.
#
#   make test-cycles    the test for leaks, with 100,000 opens and closes

NEEDS_check += mount socat util-linux
NEEDS_test-cycles = python3-pytest

TEST_PROGRAMS += $(if $(SANITIZE),,$(BUILD)/tests/daemon/stand-in.so)

$(BUILD)/obj/tests/daemon/stand_in.o: ALL_CFLAGS += -fPIC

$(BUILD)/tests/daemon/stand-in.so: $(BUILD)/obj/tests/daemon/stand_in.o
	$(LINK) -shared

.PHONY: test-cycles

test-cycles: all $(BUILD)/tests/puppet
	@$(TEST_ENV) EMBERQ_CYCLES=100000 $(PYTHON) -m pytest -c tests/pytest.ini -s \
		tests/daemon/test_daemon_leaks.py -k cycles
