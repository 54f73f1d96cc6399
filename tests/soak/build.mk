# `make soak [KILLS=10000] [SEED=1]`, of messages and then of calls. test_soak.py runs short ones.

SOAK := $(BUILD)/tests/soak/soak
SOAK_OBJECTS := $(call objects,$(filter-out tests/soak/test_%,$(wildcard tests/soak/*.c)))
SOAK_RELAY := $(BUILD)/tests/soak/relay
KILLS ?= 10000
SEED ?= 1

TEST_PROGRAMS += $(SOAK) $(SOAK_RELAY)
NEEDS_soak = g++ libcmocka-dev python3-dev

$(RELEASED)/soak: $(RELEASED_OBJ)/roles.o
$(SOAK) $(RELEASED)/soak: $(SOAK_OBJECTS) $(SUPPORT_OBJECTS) $(LIB_OBJECTS)
	$(LINK) $(CMOCKA_LIBS) $(CJSON_LIBS) -lrt

$(SOAK_RELAY): private override CC := $(CXX)
$(SOAK_RELAY): $(BUILD)/obj/tests/soak/relay.o $(LIB_OBJECTS)
	$(LINK) $(CJSON_LIBS)

$(BUILD)/tests/soak/test_ledger: $(call objects,tests/soak/ledger.c)

.PHONY: soak

soak: $(SOAK) $(SOAK_RELAY) $(BUILD)/bin/emberqd $(BUILD)/bin/emberq $(SHARED_LIB) $(PYTHON_EXTENSION)
	@$(TEST_ENV) $(SOAK) --kills $(KILLS) --seed $(SEED)
	@echo
	@$(TEST_ENV) PYTHONPATH=libq/python EMBERQ_LIBRARY=$(abspath $(SHARED_LIB)) \
		$(SOAK) --kills $(KILLS) --seed $(SEED) --calls --python '$(PYTHON) tests/soak/relay.py'
