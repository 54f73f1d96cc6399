# The Python binding's extension, and its type check. Without Python's headers it is left out.

NATIVE_OBJECTS := $(call objects,$(wildcard libq/python/native/*.c))

# "SUFFIX FLAGS" for the first of these Pythons whose headers the compiler can read.
python_facts = $(shell facts=$$($(1) -I libq/python/build_facts.py 2>/dev/null) && \
	eval "set -- $$facts" && [ -n "$$1" ] && shift && \
	$(CC) $(CPPFLAGS) "$$@" -include pyconfig.h -E -x c /dev/null >/dev/null 2>&1 && echo "$$facts")
PYTHON_FACTS := $(or $(call python_facts,$(PYTHON)), \
	$(if $(filter file,$(origin PYTHON)),$(call python_facts,python3)))
PYTHON_CPPFLAGS := $(wordlist 2,$(words $(PYTHON_FACTS)),$(PYTHON_FACTS))
PYTHON_EXTENSION := $(addprefix $(BUILD)/python/_native,$(firstword $(PYTHON_FACTS)))

PRODUCTS += $(PYTHON_EXTENSION)
LINTERS += lint-python-types

NEEDS_all += python3-dev?
NEEDS_check += python3-dev python3-numpy
NEEDS_lint-tidy += python3-dev
NEEDS_lint-python-types = mypy python3-numpy

FLAGS_python = $(PYTHON_FACTS)

$(NATIVE_OBJECTS): $(BUILD)/flags/python
$(NATIVE_OBJECTS): ALL_CPPFLAGS += $(PYTHON_CPPFLAGS)
$(NATIVE_OBJECTS): ALL_CFLAGS += $(LIB_CFLAGS)
tidy/libq/python/%: TIDY_FLAGS += $(PYTHON_CPPFLAGS)

# One that is left from another Python could be imported first.
$(PYTHON_EXTENSION): $(NATIVE_OBJECTS)
	@rm -f $(@D)/_native.*so
	$(LINK) -shared -ldl

.PHONY: lint-python-types

lint-python-types:
	@$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy libq/python/emberq \
		libq/python/build_facts.py
