# What the tests of installing need, and `make systemd-check`, which is too slow for `make test`.
# That one needs root, a Debian mirror, and the packages debootstrap, e2fsprogs and qemu-system-x86.

PACKAGES += clang cmake git lintian man-db

.PHONY: systemd-check

systemd-check: deb
	@tests/install/systemd-check $(BUILD)/systemd-check $(DEB_DIR)/*.deb
