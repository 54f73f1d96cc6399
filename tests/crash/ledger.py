"""What the promises allow to become of each message, given every call begun, ended or cut short."""

from collections import defaultdict

ABSENT = 0

PUSHES = {"push", "gpu_push", "commit"}
TAKES = {"pop", "acquire", "gpu_acquire"}
SETTLES = {"ack", "nack", "unread", "gpu_ack", "gpu_nack", "gpu_return"}
LEAVES = {"close", "port_finish", "port_close"}

# A copying pop acknowledges as it returns, like read(2). These steps can come after that.
AFTER_ACKNOWLEDGING = {"take_acknowledged", "wake_next_due",
                       "hold_cleared", "hold_released", "entry_settled", "reclaim_hold_read",
                       "reclaim_scanned", "announce_due", "wake_due"}


class Fault(AssertionError):
    """A broken promise. Its kind is one of the errors of docs/model.md."""

    def __init__(self, kind, text):
        super().__init__(f"{kind}: {text}")
        self.kind = kind


def require(condition, kind, text):
    if not condition:
        raise Fault(kind, text)


class Ledger:
    def __init__(self):
        self.waiting = {}  # number: the delivery counts that it may come with, or ABSENT
        self.held = {}  # number: (puppet, delivery count)
        self.acking = set()
        self.delivered = set()
        self.outliving = set()  # puppets that are a dead process's GPU
        self.pusher = {}  # of the messages that nobody has seen yet
        self.newest = defaultdict(int)  # (consumer, pusher): number
        self.cut_batches = []
        self.may_vanish = 0
        self.saw_prefetch = False

    def held_by(self, puppet):
        return [number for number, (holder, _) in self.held.items() if holder is puppet]

    def hand_back(self, number, raised=1):
        self.waiting[number] = {self.held.pop(number)[1] + raised}

    def allow_raised_counts(self):
        """Somebody may have had the waiting messages, unseen by the test."""
        for counts in self.waiting.values():
            counts |= {count + 1 for count in counts if count != ABSENT}

    def begin(self, puppet, call):
        if call.verb in PUSHES:
            for number in call.numbers:
                self.waiting[number] = {ABSENT, 1}
                self.pusher[number] = puppet
        elif call.verb in ("ack", "gpu_ack"):
            self.acking.update(call.numbers)
        elif call.verb in SETTLES:
            for number in call.numbers:
                self.hand_back(number, raised=call.verb not in ("unread", "gpu_return"))
        elif call.verb in LEAVES:
            for number in set(self.held_by(puppet)) - self.acking:
                self.hand_back(number)
        elif call.verb == "purge":
            call.numbers = list(self.waiting)
            self.allow_raised_counts()  # the daemon holds them on the way, and it may die

        # What a port prefetched comes back unread, behind later messages.
        self.saw_prefetch |= puppet.prefetches

    def end(self, puppet, call):
        if call.verb == "gpu_outlive":
            self.outliving.add(puppet)
        elif call.verb in PUSHES and puppet not in self.outliving:
            self.end_push(call)
        elif call.verb in TAKES:
            for number, deliveries in call.messages:
                self.deliver(puppet, number, deliveries)
        elif call.verb in SETTLES | {"keep"}:
            assert call.result == 0, call.text
            require([number for number, _ in call.messages] == call.numbers, "TORN",
                    f"{call.numbers} changed while held")

        # A kernel's ack counts for certain only once its port has finished.
        if call.verb == "ack" or call.verb in LEAVES:
            for number in self.acking.intersection(self.held_by(puppet)):
                del self.held[number]
        elif call.verb == "purge":
            for number in call.numbers:
                self.waiting.pop(number, None)

    def end_in_damage(self, call):
        """Names what an overwritten record has cost."""
        require(call.verb not in SETTLES, "TORN", f"{call.numbers} changed while held: {call.text}")
        if call.verb in TAKES:
            self.check_drained()

    def end_push(self, call):
        pushed = len(call.numbers) if call.result == 0 else max(call.result, 0)
        for number in call.numbers[:pushed]:
            self.waiting.get(number, set()).discard(ABSENT)
        for number in call.numbers[pushed:]:
            require(self.waiting.pop(number, None), "PHANTOM", f"{number} was refused, and came")

    def deliver(self, puppet, number, deliveries):
        require(number, "TORN", "a message came with wrong bytes")
        require(number in self.waiting, "DUPLICATE" if number in self.delivered else "PHANTOM",
                f"{number} came, and was not waiting")
        self.delivered.add(number)
        allowed = self.waiting.pop(number)
        pusher = self.pusher.pop(number, None)
        if deliveries:
            require(deliveries in allowed, "MISCOUNTED", f"{number} has the count {deliveries}")
            self.held[number] = puppet, deliveries
        if pusher and (deliveries or max(allowed)) == 1 and not self.saw_prefetch:
            require(number > self.newest[puppet, pusher], "REORDERED", f"{number} came late")
            self.newest[puppet, pusher] = number

    def die(self, puppet, call, step):
        """`call` was under way, and `step` is where it stood. Either may be None."""
        verb = call and call.verb
        if verb in TAKES or verb == "unread" or puppet.prefetches:
            self.allow_raised_counts()
        if verb == "pop" and step in AFTER_ACKNOWLEDGING:
            self.may_vanish += call.words[0]
        if verb == "push":
            self.cut_batches.append(call.numbers)
        for number in self.held_by(puppet):
            self.hand_back(number)
            if number in self.acking:
                self.acking.remove(number)
                self.waiting[number].add(ABSENT)

    def check_drained(self):
        lost = [number for number, counts in self.waiting.items() if ABSENT not in counts]
        require(len(lost) <= self.may_vanish, "LOST", f"{lost} never came")
        for batch in self.cut_batches:
            require(len({number in self.waiting for number in batch}) == 1, "PHANTOM",
                    f"only a part of the batch {batch} came")
