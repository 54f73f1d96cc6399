# The man pages, made in $(BUILD)/man from the manual: `man -l build/man/emberq.1` shows one.

LOWDOWN ?= $(call which,lowdown)
LOWDOWN := $(LOWDOWN)

# FILE=PAGE. A page's first paragraph is its summary, unless it has a MAN_SUMMARY.
MAN_TABLE := docs/cli.md=emberq.1 docs/bridge.md=emberq-bridge.1 docs/overview.md=emberq.7 \
	docs/calls.md=emberq-calls.7 \
	docs/formats.md=emberq-formats.7 docs/install.md=emberq-install.7 docs/daemon.md=emberqd.8 \
	docs/library.md=libemberq.3 docs/kernels.md=emberq_gpu.3 docs/primitives.md=emberq_primitives.3 \
	docs/fifo.md=emberq_fifo.3 docs/log.md=emberq_log.3 docs/cpp.md=embq.3 \
	$(foreach file,$(wildcard docs/library/*.md),$(file)=$(notdir $(file:.md=.3)))

$(BUILD)/man/emberq-bridge.1: MAN_SUMMARY := carry messages between queues and NATS
$(BUILD)/man/emberq-calls.7: MAN_SUMMARY := requests that get their own replies
$(BUILD)/man/emberqd.8: MAN_SUMMARY := the daemon that owns the queues of emberq
$(BUILD)/man/emberq_gpu.3: MAN_SUMMARY := push, pop and call inside GPU kernels
$(BUILD)/man/emberq_fifo.3: MAN_SUMMARY := a queue between the threads of one GPU, or of a CPU
$(BUILD)/man/emberq_log.3: MAN_SUMMARY := lines from kernels that outlast a hang or a crash
$(BUILD)/man/embq.3: MAN_SUMMARY := emberq for C++
$(BUILD)/man/emberq_primitives.3: MAN_SUMMARY := atomics, counters and wave operations

man_source = $(patsubst %=$(1),%,$(filter %=$(1),$(MAN_TABLE)))
man_folder = man$(subst .,,$(suffix $(1)))
man_aliases = $(filter-out $(1),$(addsuffix $(suffix $(1)), \
	$(shell docs/manpage names $(call man_source,$(1)) $(1))))

MAN_PAGES := $(foreach row,$(MAN_TABLE),$(if $(wildcard $(firstword $(subst =, ,$(row)))), \
	$(lastword $(subst =, ,$(row)))))
SOURCE_DATE = $(or $(SOURCE_DATE_EPOCH),$(shell git log -1 --format=%ct 2>/dev/null || date +%s))

PRODUCTS += $(if $(LOWDOWN),$(MAN_PAGES:%=$(BUILD)/man/%),$(BUILD)/man/skipped)
NEEDS_all += lowdown?

$(foreach page,$(MAN_PAGES),$(eval $(BUILD)/man/$(page): $(call man_source,$(page))))

$(MAN_PAGES:%=$(BUILD)/man/%): docs/manpage docs/manpage.awk libq/include/emberq/emberq.h
	$(call quiet,MAN) mkdir -p $(@D) && LOWDOWN='$(LOWDOWN)' VERSION=$(VERSION) \
		DATE=$$(date -u +%F -d @$(SOURCE_DATE)) PAGES='$(MAN_TABLE)' \
		docs/manpage roff $(call man_source,$(@F)) $(@F) '$(MAN_SUMMARY)' >$@

$(BUILD)/man/skipped:
	@echo "The man pages are left out: they need lowdown, which make setup all installs."
	@mkdir -p $(@D) && touch $@
