# The part of `make gpu-cost` that counts on the host back end. Its budgets are tests.

TRIPS := $(BUILD)/tests/cost/trips

TEST_PROGRAMS += $(if $(SANITIZE),,$(TRIPS))
TEST_SUITES += gpu-cost-trips

$(TRIPS): $(call objects,tests/cost/trips.c tests/support/daemon.c) $(LIB_OBJECTS)
	$(LINK) $(CJSON_LIBS)

.PHONY: gpu-cost-trips

gpu-cost-trips: $(TRIPS) $(BUILD)/bin/emberqd
	@$(TEST_ENV) $(TRIPS)
