# emberq-bridge: a program of its own, so that nothing else links libnats. Where that is missing,
# the bridge is left out.

# It has to link, since a cross compiler may see this machine's own header.
NATS_FOUND := $(shell echo 'int main(void) { return natsSubscription_FetchRequest(0, 0, 0); }' | \
	$(CC) $(ALL_CPPFLAGS) $(LDFLAGS) -include nats/nats.h -o /dev/null -x c - $(NATS_LIBS) \
	2>/dev/null && echo yes)

BRIDGE_OBJECTS := $(call objects,$(wildcard client/bridge/*.c))

PRODUCTS += $(if $(NATS_FOUND),$(BUILD)/bin/emberq-bridge)
NEEDS_all += libnats-dev?
NEEDS_test-processes += nats-server? openssl

$(BRIDGE_OBJECTS): ALL_CPPFLAGS += -Iclient

$(BUILD)/bin/emberq-bridge: $(BRIDGE_OBJECTS) $(CLI_OBJECTS) $(call objects,libq/common/units.c) \
		$(STATIC_LIB)
	$(LINK) $(NATS_LIBS) $(CJSON_LIBS)
