# The bare libnats client that the bridge is measured against. Without libnats its rows are skipped.

BARE_NATS := $(BUILD)/bench/bare-nats

BENCH_PROGRAMS += $(if $(NATS_FOUND),$(BARE_NATS) $(if $(HAS_RELEASE),$(RELEASED)/bin/emberq-bridge))
TEST_PROGRAMS += $(if $(SANITIZE),,$(if $(NATS_FOUND),$(BARE_NATS)))

$(BARE_NATS): $(call objects,tests/bench/bridge/bare_nats.c)
	$(LINK) $(NATS_LIBS)
