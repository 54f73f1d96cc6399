# The daemon's tests are found by name. They make their library calls through `actor`.
#
#   make test-cycles    the test for leaks, with 100,000 opens and closes

TEST_PROGRAMS += $(BUILD)/tests/daemon/actor
NEEDS_check += mount socat util-linux
NEEDS_test-cycles = python3-pytest

$(BUILD)/tests/daemon/actor: $(BUILD)/obj/tests/daemon/actor.o $(STATIC_LIB)
	$(LINK) $(CJSON_LIBS)

TEST_PROGRAMS += $(if $(SANITIZE),,$(BUILD)/tests/daemon/stand-in.so)

$(BUILD)/obj/tests/daemon/stand_in.o: ALL_CFLAGS += -fPIC

$(BUILD)/tests/daemon/stand-in.so: $(BUILD)/obj/tests/daemon/stand_in.o
	$(LINK) -shared

.PHONY: test-cycles

test-cycles: all $(BUILD)/tests/daemon/actor
	@$(TEST_ENV) EMBERQ_CYCLES=100000 $(PYTHON) -m pytest -c tests/pytest.ini -s \
		tests/daemon/test_daemon_leaks.py -k cycles
