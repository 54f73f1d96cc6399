"""A kernel's PTX or AMD assembly, and the ways that a thread can take through it."""

import re

BRANCH = re.compile(r"(@\S+ )?(bra(?:\.uni)?|s_branch|s_cbranch_\w+) ([$.\w]+)")


class Listing:
    def __init__(self, text):
        comment = "//" if ".target sm_" in text else ";"
        self.lines, self.labels = [], {}
        for line in text.splitlines():
            line = " ".join(line.split(comment)[0].split())
            if line.endswith(":"):
                self.labels[line[:-1]] = len(self.lines)
            elif line and not line.startswith("."):
                self.lines.append(line)

    def find(self, pattern):
        return {at for at, line in enumerate(self.lines) if re.search(pattern, line)}

    def find_run(self, *patterns):
        """The last lines of where these follow each other directly."""
        return set.intersection(*({at + distance for at in self.find(pattern)}
                                  for distance, pattern in enumerate(reversed(patterns))))

    def successors(self, at):
        if re.match(r"s_endpgm|ret;", self.lines[at]):
            return []
        if not (branch := BRANCH.match(self.lines[at])):
            return [at + 1]
        is_conditional = branch[1] or "cbranch" in branch[2]
        return [self.labels[branch[3]], *[at + 1] * bool(is_conditional)]

    def reached(self, starts, avoiding=frozenset()):
        """The lines that can run after one of `starts`, with none of `avoiding` in between."""
        found, pending = set(), list(starts)
        while pending:
            new = set(self.successors(pending.pop())) - found - avoiding
            found |= new
            pending += new
        return found

    def is_in_loop(self, at):
        return at in self.reached([at])
