/* What check.sh runs against subject.c. Most of these probes appear only after dtrace has started. */
shop$target:::item-sold
{
    printf("sold %s %d %x\n", copyinstr(arg0), arg1, arg2);
    printf("typed %d\n", args[1]);
}
shop$target:::many { printf("many %d %d %d\n", arg5, arg6, arg11); }
lazy$target:::tick { lazy++; }
again$target:::tick { reloaded++; }
big$target:::p*000 { big++; }
small*_$target:::tick { small++; }
compat$target:::hello { printf("usdt %s %s %d\n", probemod, probefunc, arg0); }
END { printf("lazy %d\nreloaded %d\nbig %d\nsmall %d\n", lazy, reloaded, big, small); }
