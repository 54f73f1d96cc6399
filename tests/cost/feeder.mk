# `make gpu-cost-feeder` prints what a message costs a pop port's feeder. It needs no GPU.

FEEDER_COST := $(BUILD)/cost/feeder

TEST_PROGRAMS += $(if $(SANITIZE),,$(FEEDER_COST))

$(FEEDER_COST): $(call objects,tests/cost/feeder.c tests/support/daemon.c) $(STATIC_LIB)
	$(LINK) $(CJSON_LIBS)

.PHONY: gpu-cost-feeder

gpu-cost-feeder: $(FEEDER_COST) $(BUILD)/bin/emberqd
	@$(TEST_ENV) $(FEEDER_COST)
