# TSan takes each lane for a thread. The scheduler between them runs on one, so it is not watched.

$(call objects,$(patsubst %,libq/emulator/%.c,context fiber parting wave)): SANITIZER_FLAGS += \
	$(if $(findstring thread,$(SANITIZE)),-fno-sanitize=thread)
