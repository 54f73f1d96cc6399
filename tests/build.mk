# Two kinds of test are found by name, in any folder of tests/:
#   test_*.c    CMocka programs, linked with tests/support and the library's objects
#   test_*.py   pytest files that drive real processes
# Both run on the plain build and again under ASan and UBSan, except what is marked `plain_only`.

SUPPORT_OBJECTS := $(call objects,$(wildcard tests/support/*.c))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/*/test_*.c))
TEST_ENV = EMBERQ_BUILD=$(abspath $(BUILD)) PYTHONDONTWRITEBYTECODE=1
PYTEST = $(TEST_ENV) $(PYTHON) -m pytest -c tests/pytest.ini $(if $(SANITIZE),-m 'not plain_only')
ASAN_BUILD = BUILD=$(BUILD)/asan SANITIZE=address,undefined CFLAGS='-O1 -g1'

TEST_PROGRAMS += $(UNIT_TESTS)
TEST_SUITES += test-units test-processes test-asan

NEEDS_test-programs += g++ git libcmocka-dev $(NEEDS_all)
NEEDS_test-units = $(NEEDS_test-programs)
NEEDS_test-processes += $(NEEDS_check)
NEEDS_test-asan = sanitizers $(NEEDS_test-processes)

$(BUILD)/obj/tests/%.o: ALL_CPPFLAGS += -Itests

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(SUPPORT_OBJECTS) $(LIB_OBJECTS)
	$(LINK) $(CMOCKA_LIBS) $(CJSON_LIBS) -lm -ldl

.PHONY: test-units test-processes test-asan

test-units: test-programs
	@status=0; for program in $(UNIT_TESTS) $(CPP_TESTS); do \
		$(TEST_ENV) timeout 300 $$program || status=1; done; exit $$status

test-processes: test-programs
	@$(PYTEST) tests

# `make pytest/tests/cli` runs one folder or file.
pytest/%: test-programs
	@$(PYTEST) $*

test-asan:
	@$(MAKE) $(ASAN_BUILD) -j$(JOBS) test-programs
	@$(MAKE) $(ASAN_BUILD) -j1 --keep-going test-units test-processes
