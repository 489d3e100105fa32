# awk -f headers.awk -v version=VERSION HEADER... TEMPLATE
#
# Makes the library's man page from its headers. Each is a section, which opens with the header's
# own comment. Then come the declarations, each run of them above the comment that went before it.
# Bodies, and whatever follows "The rest of this file" are left out.

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text "\n"
}

function end_entry() {
    if (code != "")
        out = out ".PP\n.nf\n.ft B\n" code ".ft\n.fi\n"
    if (comment != "")
        out = out (code == "" ? ".PP\n" comment : ".RS 4\n" comment ".RE\n")
    code = comment = ""
}

# An indented line is an example, and is not filled.
function add_comment(line) {
    sub(/^(\/\*| \*\/?) ?/, "", line)
    sub(/ *\*\/$/, "", line)
    if (line ~ /^    /)
        comment = comment ".nf\n" roff(line) ".fi\n"
    else if (line != "")
        comment = comment roff(line)
    else if (comment != "" && $0 !~ /\*\/$/)
        comment = comment ".sp\n"
}

function add_code(line) {
    if (is_declaration && line ~ /^ /)
        line = substr(line, length("USP_API ") + 1)
    else
        is_declaration = sub(/^USP_API /, "", line)
    sub(/^__attribute__.* static inline /, "", line)
    sub(/^static inline /, "", line)
    if (match(line, /^#define [A-Za-z_]+\([^)]*\)/))
        line = substr(line, 1, RLENGTH)
    code = code roff(line)
}

FILENAME !~ /\.h$/ {
    end_entry()
    sub(/@VERSION@/, version)
    printf "%s", $0 == "@HEADERS@" ? out : $0 "\n"
    next
}

FNR == 1 {
    end_entry()
    name = FILENAME
    sub(/.*\//, "", name)
    out = out ".SS <unspool/" name ">\n"
    is_private = 0
}

/The rest of this file/ { is_private = 1 }
is_private { next }
continues { continues = /\\$/; next }
/^\{/, /^\}/ { next }

/^\/\*/ { end_entry(); in_comment = 1 }
in_comment { add_comment($0); in_comment = !/\*\/$/; next }

/\{$/ { in_type = 1 }
/^\}/ { in_type = 0 }
/^$/ && !in_type { end_entry(); next }
/^#(include|ifn?def|else)|^#define (UNSPOOL_|USP_API)/ || (/^#endif/ && code !~ /#if /) { next }
{ add_code($0); continues = /\\$/ }
