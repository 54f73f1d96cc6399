# TSan takes each lane for a thread. The scheduler between them runs on one, so it is not watched.

$(call objects,libq/host/fiber.c libq/host/parting.c libq/host/wave.c): SANITIZER_FLAGS += \
	$(if $(findstring thread,$(SANITIZE)),-fno-sanitize=thread)
