# The programs that the scripts in this folder time.
include_parts()
