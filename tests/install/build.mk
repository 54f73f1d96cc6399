# What the tests of installing need, and `make systemd-check`, which is too slow for `make test`.
# That one needs root, a Debian mirror, and e2fsprogs, which brings a service and so is left to you.

# systemd is not among them, since installing it would enable services.
NEEDS_test-processes += abigail-tools clang cmake git lowdown man-db build-essential? debhelper? lintian?
NEEDS_test-processes += $(NEEDS_wheel) python3-pip python3-venv
NEEDS_systemd-check = debootstrap qemu-system-x86 $(NEEDS_deb)

.PHONY: systemd-check

systemd-check: deb
	@tests/install/systemd-check $(BUILD)/systemd-check $(DEB_DIR)/*.deb
