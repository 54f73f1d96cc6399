# `make deb` builds the Debian packages in $(BUILD)/deb. debhelper wants debian/ at the top of a
# source tree, so it gets a copy of the sources, and builds that with Debian's own flags.

DEB_DIR := $(BUILD)/deb
DEB_TREE := $(DEB_DIR)/emberq-$(VERSION)
DEB_VERSION ?= $(VERSION)

NEEDS_deb = build-essential debhelper lowdown python3-dev $(NEEDS_all)

.PHONY: deb

deb:
	@command -v dh >/dev/null || { echo "make deb needs debhelper; run make setup deb" >&2; false; }
	@rm -rf $(DEB_DIR) && mkdir -p $(DEB_TREE)
	@cp -R Makefile daemon client libq tests systemd docs systemd/debian $(DEB_TREE)
	@cp LICENSE $(DEB_TREE)/debian/copyright
	@printf 'emberq (%s) unstable; urgency=medium\n\n  * emberq %s.\n\n -- %s  %s\n' \
		$(DEB_VERSION) $(VERSION) "$$(sed -n 's/^Maintainer: //p' systemd/debian/control)" \
		"$$(date -uRd @$(SOURCE_DATE))" >$(DEB_TREE)/debian/changelog
	@cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u SANITIZE dpkg-buildpackage \
		--build=binary --no-sign --no-pre-clean --jobs=$(JOBS) \
		$(if $(BRIDGE_PROGRAM),,--build-profiles=pkg.emberq.nobridge) >../build.log 2>&1 || \
		{ tail -n 30 ../build.log >&2; false; }
	@rm -rf $(DEB_TREE)
	@ls $(DEB_DIR)/*.deb
