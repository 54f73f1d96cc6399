# emberq, the command. It links the library statically and little else, since a script may start it
# once for every message.

FORMAT_OBJECTS := $(call objects,$(wildcard client/cstruct/*.c client/format/*.c))
CLIENT_FOLDERS := client $(addprefix client/,commands doctor log run top work)
CLIENT_OBJECTS := $(call objects,$(wildcard $(CLIENT_FOLDERS:%=%/*.c)))

# What emberq and the bridge share.
CLI_OBJECTS := $(call objects,$(wildcard client/cli/*.c) client/format/buffer.c client/format/utf8.c)

PRODUCTS += $(BUILD)/bin/emberq

$(CLIENT_OBJECTS) $(CLI_OBJECTS) $(FORMAT_OBJECTS): ALL_CPPFLAGS += -Iclient
tidy/client/%: TIDY_FLAGS += -Iclient

$(BUILD)/bin/emberq: $(CLIENT_OBJECTS) $(CLI_OBJECTS) $(FORMAT_OBJECTS) \
		$(call objects,$(patsubst %,libq/common/%.c,folder leftovers record_type units)) $(STATIC_LIB)
	$(LINK) $(CJSON_LIBS)

include client/bridge/build.mk
