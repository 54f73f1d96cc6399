# `make soak [KILLS=10000] [SEED=1]`. test_soak.py runs a short one.

SOAK := $(BUILD)/tests/soak/soak
SOAK_OBJECTS := $(call objects,$(filter-out tests/soak/test_%,$(wildcard tests/soak/*.c)))
KILLS ?= 10000
SEED ?= 1

TEST_PROGRAMS += $(SOAK)
NEEDS_soak = libcmocka-dev

$(RELEASED)/soak: $(RELEASED_OBJ)/roles.o
$(SOAK) $(RELEASED)/soak: $(SOAK_OBJECTS) $(SUPPORT_OBJECTS) $(LIB_OBJECTS)
	$(LINK) $(CMOCKA_LIBS) $(CJSON_LIBS) -lrt

$(BUILD)/tests/soak/test_ledger: $(call objects,tests/soak/ledger.c)

.PHONY: soak

soak: $(SOAK) $(BUILD)/bin/emberqd
	@$(TEST_ENV) $(SOAK) --kills $(KILLS) --seed $(SEED)
