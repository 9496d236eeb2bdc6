# Tells jobsight of the packages that Julia loads. Add this line to a startup.jl:
#     include("/path/to/hooks/jobsight.jl")
try
    local hook = Base.Libc.Libdl.dlopen(joinpath(@__DIR__, "..", "libjobsight-hook.so"))
    local send = Base.Libc.Libdl.dlsym(hook, :jobsight_hook_package)
    push!(Base.package_callbacks, function (id)
        try
            package = Base.root_module(id)
            directory = pkgdir(package)
            # An extension has its parent's directory.
            if !startswith(directory, Sys.STDLIB) && basename(pathof(package)) == id.name * ".jl"
                line = join(("julia", id.name, something(pkgversion(package), ""), directory), '\t')
                ccall(send, Cvoid, (Cstring,), line)
            end
        catch
        end
    end)
catch
end
nothing
