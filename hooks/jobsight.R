# Tells jobsight of the packages that R loads. Add this line to Rprofile.site or ~/.Rprofile:
#     source("/path/to/hooks/jobsight.R")
invisible(tryCatch(local({
    sourced <- unlist(lapply(sys.frames(), function(frame) frame$ofile))
    hook <- dyn.load(file.path(dirname(sourced[length(sourced)]), "..", "libjobsight-hook.so"))
    send <- getNativeSymbolInfo("jobsight_hook_packages", hook)
    told <- c("base", "compiler", "datasets", "graphics", "grDevices", "methods", "stats", "tools", "utils")

    describe <- function(name) {
        paste("r", name, getNamespaceVersion(name), getNamespaceInfo(name, "path"), sep = "\t")
    }
    tell <- function(...) {
        loaded <- loadedNamespaces()
        fresh <- loaded[!loaded %in% told]
        if (length(fresh) > 0) {
            told <<- c(told, fresh)
            tryCatch(.C(send, vapply(fresh, describe, ""), length(fresh)), condition = function(ignored) NULL)
        }
        TRUE
    }
    # R has no event for the loading of any package, so it is asked after each statement, and at the end.
    addTaskCallback(tell, name = "jobsight")
    reg.finalizer(environment(), tell, onexit = TRUE)
}, envir = new.env(parent = baseenv())), condition = function(ignored) NULL))
