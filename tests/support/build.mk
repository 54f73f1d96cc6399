# The remote-controlled client. See puppet/puppet.h.

TEST_PROGRAMS += $(BUILD)/tests/puppet

$(BUILD)/tests/puppet: $(call objects,$(wildcard tests/support/puppet/*.c)) $(STATIC_LIB)
	$(LINK) $(CJSON_LIBS)
