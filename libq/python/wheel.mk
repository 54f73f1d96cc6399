# `make wheel` leaves the wheel and the sdist in $(BUILD)/dist. The other targets are for pip's back
# end, emberq_build. It makes wheel-parts in a copy of the sources, since they are linked otherwise.

LINTERS += lint-wheel-types
NEEDS_wheel = python3 python3-dev
NEEDS_lint-wheel-types = mypy

.PHONY: wheel wheel-parts wheel-editable lint-wheel-types

wheel:
	@rm -rf $(BUILD)/dist && mkdir -p $(BUILD)/dist
	@PYTHONPATH=libq/python $(PYTHON) -B -m emberq_build $(BUILD)/dist

wheel-parts wheel-editable: $(BUILD)/bin/emberq $(BUILD)/bin/emberqd $(SHARED_LIB) \
	$(PYTHON_EXTENSION)

# Where libuv and cJSON are installed, as seen from this target; emberq_build/layout.py has the map.
# Unlike a RUNPATH, an RPATH goes before $LD_LIBRARY_PATH.
BUNDLED = $(if $(filter $(BUILD)/bin/%,$@),$$ORIGIN/../lib/emberq:$$ORIGIN/../emberq.libs,$$ORIGIN)/emberq
wheel-parts: ALL_LDFLAGS += -Wl,--disable-new-dtags,-rpath,'$(BUNDLED)'

# Each fails unless a program can use that library, and prints the files that the linker has read.
PROBE_libc = -include pthread.h -DCALL=pthread_self
PROBE_libuv = -include uv.h -DCALL=uv_version $(UV_LIBS)
PROBE_libcjson = -include cjson/cJSON.h -DCALL=cJSON_GetNumberValue $(CJSON_LIBS)

wheel-probe/%:
	@echo 'int main(void) { void *volatile call = (void *)CALL; return !call; }' | \
		$(CC) $(ALL_CPPFLAGS) $(CFLAGS) -w $(ALL_LDFLAGS) -Wl,--trace -o /dev/null -x c - $(PROBE_$*)

wheel-probe/python:
	@test -n "$(PYTHON_EXTENSION)"

lint-wheel-types:
	@$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy-wheel libq/python/emberq_build
