# Finds libunspool. Without it, and while a package is being precompiled, everything is off.

using Base.Libc: Libdl

const LIBRARY_NAME = Sys.isapple() ? "libunspool.0.dylib" : "libunspool.so.0"

const LIBRARY = Ref{Ptr{Cvoid}}(C_NULL)

function library_candidates()
    chosen = get(ENV, "UNSPOOL_LIBRARY", "")
    isempty(chosen) || return [chosen]
    # This package is in CHECKOUT/bindings or in PREFIX/share/unspool.
    folders = ["../../../build/lib", "../../../../lib", "../../../../lib64"]
    # Or it is Pkg's, far from the library, which is then most likely beside the command.
    command = Sys.which("unspool")
    if command !== nothing
        append!(folders, joinpath.(dirname(realpath(command)), ("../lib", "../lib64", "lib")))
    end
    return [(normpath(@__DIR__, folder, LIBRARY_NAME) for folder in folders)..., LIBRARY_NAME]
end

function open_library()
    LIBRARY[] = C_NULL
    # Addresses in this process would mean nothing to the one that loads the compiled code.
    ccall(:jl_generating_output, Cint, ())::Cint == 0 || return
    for candidate in library_candidates()
        LIBRARY[] = something(Libdl.dlopen(candidate; throw_error = false), C_NULL)
        available() && return
    end
end

"""
    Unspool.available() -> Bool

Whether libunspool was found. If not, probes and spans do nothing. `UNSPOOL_LIBRARY` can name it.
"""
available()::Bool = LIBRARY[] != C_NULL

"The address of a function of the library, looked up once for each place that names it."
macro usp(name::Symbol)
    cache = Ref{Ptr{Cvoid}}(C_NULL)
    quote
        $cache[] == C_NULL && ($cache[] = Libdl.dlsym(LIBRARY[], $(string("usp_", name))))
        $cache[]
    end
end
