# Reshapes a page of the manual into the Markdown that lowdown turns into a good man page: a NAME
# section in place of the title, sections one level up, tables as lists of terms (boxes do not fit
# a terminal), and links as references. `names` and `summary` make the NAME line, and `pages` lists
# FILE=PAGE.SECTION for every file that is a man page.

BEGIN {
    count = split(pages, pairs, " ")
    for (i = 1; i <= count; i++) {
        split(pairs[i], pair, "=")
        section = substr(pair[2], length(pair[2]))
        page_of[base(pair[1])] = "**" substr(pair[2], 1, length(pair[2]) - 2) "**(" section ")"
    }
}

function base(path) {
    sub(/.*\//, "", path)
    return path
}

function reference(text, target,    file) {
    if (target ~ /^[a-z]+:/)
        return text " (" target ")"
    sub(/#.*/, "", target)
    if (target == "")
        return text
    file = base(target)
    if (file in page_of)
        target = page_of[file]
    else
        target = "*doc/emberq/" (target ~ /^\.\.\// ? substr(target, 4) : target) "*"
    return text ~ /\.md`?$/ || text ~ /\([1-8]\)$/ ? target : text " (" target ")"
}

function unlink(line,    done, link, middle) {
    while (match(line, /\[[^][]+\]\([^() ]+\)/)) {
        done = done substr(line, 1, RSTART - 1)
        link = substr(line, RSTART + 1, RLENGTH - 2)
        line = substr(line, RSTART + RLENGTH)
        middle = index(link, "](")
        done = done reference(substr(link, 1, middle - 1), substr(link, middle + 2))
    }
    return done line
}

function split_row(line, cells,    count, i) {
    gsub(/\\\|/, SUBSEP, line)
    gsub(/^\| *| *\| *$/, "", line)
    count = split(line, cells, / *\| */)
    for (i = 1; i <= count; i++)
        gsub(SUBSEP, "|", cells[i])
    return count
}

function print_row(line,    cells, i, lead) {
    split_row(line, cells)
    printf "%s", cells[1]
    lead = "\n: "
    for (i = 2; i <= columns; i++) {
        if (cells[i] == "")
            continue
        printf "%s%s%s", lead, (columns > 2 ? "*" heads[i] ":* " : ""), cells[i]
        lead = "  \n    "
    }
    print "\n"
}

NR == 1 {
    gsub(/ /, ", ", names)
    printf "# NAME\n\n%s - %s\n", names, summary
    next
}
NR == 3 && own_summary { in_summary = 1 }
in_summary { in_summary = NF; next }
!begun && NF { begun = 1; if (!/^## /) print "# DESCRIPTION\n" }

/^ *```/ { in_code = !in_code }
in_code { print; next }

!/^\|/ { columns = 0 }
/^\|[-: |]+$/ { next }
/^\|/ && !columns { columns = split_row($0, heads); next }
/^\|/ { print_row(unlink($0)); next }

/^## / { print toupper(substr($0, 2)); next }
/^###/ { print substr($0, 2); next }
{ print unlink($0) }
