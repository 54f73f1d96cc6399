# `make install` and `make uninstall`. Both walk one list, so they cannot disagree.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/emberq
UNITDIR ?= $(PREFIX)/lib/systemd/system
USERUNITDIR ?= $(DATADIR)/systemd/user
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
ZSHDIR ?= $(DATADIR)/zsh/site-functions
PYTHONDIR ?= $(eval PYTHONDIR := $$(shell $$(FIND_PYTHONDIR)))$(PYTHONDIR)
LDCONFIG ?= ldconfig

# The module goes into Python's own environment, unless the user has said where to install.
FIND_PYTHONDIR = $(PYTHON) systemd/python_dir.py '$(PREFIX)' \
	$(if $(DESTDIR)$(filter-out file,$(origin PREFIX)),,--anywhere)

BRIDGE_PROGRAM = $(filter %/emberq-bridge,$(PRODUCTS))

# The package and its subpackages, inner ones first.
PYTHON_PACKAGES = $(patsubst libq/python/%,%, \
	$(shell find libq/python/emberq -depth -type d ! -name __pycache__ ! -path '*/.*'))
python_files = $(shell find libq/python/$(1) -maxdepth 1 -type f ! -name '.*')
each_package = $(foreach package,$(PYTHON_PACKAGES), \
	$(call $(1)_files,$(2)/$(package),$(call python_files,$(package)))$(NEWLINE))

# Units name their programs as the Debian package has them, so that they are valid as they stand.
FILL_IN = sed -e 's|=/usr/bin/emberq|=$(BINDIR)/emberq|' \
	-e 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|; s|@SONAME@|$(SONAME)|' \
	-e 's|@PC_LIBDIR@|$(LIBDIR:$(PREFIX)/%=$${prefix}/%)|' \
	-e 's|@PC_INCLUDEDIR@|$(INCLUDEDIR:$(PREFIX)/%=$${prefix}/%)|' \
	-e "s|@LIB_TO_INCLUDE@|$$(realpath -ms --relative-to='$(LIBDIR)' '$(INCLUDEDIR)')|"

# $(call installed,VERB) expands VERB_KIND for each line: a folder, what goes there, and for a
# single file or a link, its name there. A `text` is copied through FILL_IN.
define installed
$(call $(1)_programs,$(BINDIR),$(BUILD)/bin/emberq $(BUILD)/bin/emberqd $(BRIDGE_PROGRAM))
$(call $(1)_files,$(LIBDIR),$(STATIC_LIB) $(SHARED_LIB).$(VERSION))
$(call $(1)_link,$(LIBDIR),libemberq.so.$(VERSION),$(SONAME))
$(call $(1)_link,$(LIBDIR),$(SONAME),libemberq.so)
$(call $(1)_files,$(INCLUDEDIR)/emberq,$(wildcard libq/include/emberq/*.h*))
$(call $(1)_files,$(INCLUDEDIR)/emberq/detail,$(wildcard libq/include/emberq/detail/*.h*))
$(call $(1)_texts,$(LIBDIR)/pkgconfig,libq/emberq.pc.in)
$(call $(1)_texts,$(LIBDIR)/cmake/emberq,$(wildcard libq/*.cmake.in))
$(call $(1)_texts,$(UNITDIR),$(wildcard systemd/system/*))
$(if $(BRIDGE_PROGRAM),$(call $(1)_texts,$(UNITDIR),systemd/emberq-bridge@.service))
$(call $(1)_texts,$(USERUNITDIR),$(wildcard systemd/user/*))
$(call $(1)_file,$(SYSUSERSDIR),systemd/emberq.sysusers,emberq.conf)
$(call $(1)_file,$(DATADIR)/bash-completion/completions,client/completions/emberq.bash,emberq)
$(call $(1)_files,$(ZSHDIR),client/completions/_emberq)
$(call $(1)_files,$(DATADIR)/fish/vendor_completions.d,client/completions/emberq.fish)
$(if $(PYTHONDIR),$(call $(1)_python,$(PYTHONDIR)))
$(call $(1)_files,$(DOCDIR),$(wildcard docs/*.md))
$(call $(1)_files,$(DOCDIR)/library,$(wildcard docs/library/*.md))
$(call $(1)_files,$(DOCDIR)/examples,$(wildcard docs/examples/*.[ch] docs/examples/*.py) docs/examples/fetch-row)
$(call $(1)_files,$(DOCDIR)/examples/cookbook,$(wildcard docs/examples/cookbook/*.c))
$(foreach page,$(MAN_PAGES),$(call $(1)_page,$(MANDIR)/$(call man_folder,$(page)),$(page))$(NEWLINE))
endef

define NEWLINE


endef

# install(1) replaces a file and never writes into it, so running programs keep their old copy.
put_programs = install -D -m 755 -t '$(DESTDIR)$(1)' $(2)
put_files = $(if $(2),install -D -m 644 -t '$(DESTDIR)$(1)' $(2))
put_file = install -D -m 644 $(2) '$(DESTDIR)$(1)/$(3)'
put_link = ln -sfn $(2) '$(DESTDIR)$(1)/$(3)'
put_texts = $(foreach text,$(2),text=$$($(FILL_IN) $(text)) && printf '%s\n' "$$text" | \
	$(call put_file,$(1),/dev/stdin,$(notdir $(text:.in=)))$(NEWLINE))
put_page = $(if $(LOWDOWN),$(call put_files,$(1),$(BUILD)/man/$(2)) \
	$(foreach alias,$(call man_aliases,$(2)),&& $(call put_link,$(1),$(2),$(alias))))
put_python = $(if $(PYTHON_EXTENSION),$(call put_files,$(1)/emberq,$(PYTHON_EXTENSION))$(NEWLINE) \
	$(call each_package,put,$(1)))

take_files = rm -f $(foreach file,$(notdir $(2)),'$(DESTDIR)$(1)/$(file)')
take_programs = $(take_files)
take_file = $(call take_files,$(1),$(3))
take_link = $(take_file)
take_texts = $(call take_files,$(1),$(2:.in=))
take_page = $(call take_files,$(1),$(2) $(call man_aliases,$(2)))
take_python = $(call each_package,take,$(1)) rm -rf '$(DESTDIR)$(1)'/emberq/_native.*so \
	$(foreach package,$(PYTHON_PACKAGES),'$(DESTDIR)$(1)/$(package)/__pycache__')

# The folders that hold nothing but emberq's files, inner ones first.
OWN_FOLDERS = '$(INCLUDEDIR)/emberq/detail' '$(INCLUDEDIR)/emberq' '$(LIBDIR)/cmake/emberq' \
	'$(DOCDIR)/library' '$(DOCDIR)/examples/cookbook' '$(DOCDIR)/examples' '$(DOCDIR)' \
	$(if $(PYTHONDIR),$(foreach package,$(PYTHON_PACKAGES),'$(PYTHONDIR)/$(package)'))

CHECK_PREFIX = $(if $(filter /%,$(firstword $(PREFIX) /)),, \
	$(error PREFIX is '$(PREFIX)'; give an absolute path, such as PREFIX=$$HOME/.local))
REFRESH_LOADER = $(if $(DESTDIR),,[ "$$(id -u)" -ne 0 ] || PATH=$$PATH:/sbin $(LDCONFIG))

NEEDS_install = $(NEEDS_all)

.PHONY: install install-files uninstall

install install-files: all
	@$(CHECK_PREFIX)umask 022; mkdir -p '$(DESTDIR)$(BINDIR)'; [ -w '$(DESTDIR)$(BINDIR)' ] || \
		{ echo 'Cannot write to $(DESTDIR)$(BINDIR); use sudo, or PREFIX=$$HOME/.local' >&2; false; }
	@$(call installed,put)
	@$(REFRESH_LOADER)
	@$(if $(LOWDOWN),,echo "No man pages were installed: they need lowdown, which make setup install gets.")
	@$(if $(PYTHONDIR),,echo "The Python package was not installed: set PYTHON or PYTHONDIR.")
	@$(if $(PYTHONDIR),$(if $(PYTHON_EXTENSION),,echo "The Python package was not installed:" \
		"it needs Python's headers, which make setup install gets."))
	@echo 'Installed emberq $(VERSION) in $(DESTDIR)$(PREFIX); $(DOCDIR)/install.md says how to start it.'

uninstall: BRIDGE_PROGRAM = emberq-bridge
uninstall:
	@$(CHECK_PREFIX)$(call installed,take)
	@for folder in $(OWN_FOLDERS); do \
		[ ! -d '$(DESTDIR)'"$$folder" ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)'"$$folder"; \
	done
	@$(REFRESH_LOADER)
