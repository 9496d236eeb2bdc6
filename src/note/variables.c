#include "note/variables.h"

const struct variable variables[] = {
    {"LOADEDMODULES", VARIABLE_MODULES},
    {"OMP_NUM_THREADS", VARIABLE_THREADS},
    {"APPTAINER_CONTAINER", VARIABLE_CONTAINER},
    {"SINGULARITY_CONTAINER", VARIABLE_CONTAINER},
    {"SHIFTER_IMAGEREQUEST", VARIABLE_CONTAINER},
    {"SLURM_JOB_ACCOUNT", VARIABLE_PROJECT},
    {"PBS_ACCOUNT", VARIABLE_PROJECT},
    {"LSB_PROJECT_NAME", VARIABLE_PROJECT},
    {"SLURM_CPUS_ON_NODE", VARIABLE_CPUS},
    {"SLURM_GPUS_ON_NODE", VARIABLE_CARDS},
    {"OMPI_COMM_WORLD_SIZE", VARIABLE_TASKS},
    {"OMPI_COMM_WORLD_RANK", VARIABLE_RANK},
    {"MV2_COMM_WORLD_SIZE", VARIABLE_TASKS},
    {"MV2_COMM_WORLD_RANK", VARIABLE_RANK},
    {"PMI_SIZE", VARIABLE_TASKS},
    {"PMI_RANK", VARIABLE_RANK},
    {"FLUX_JOB_SIZE", VARIABLE_TASKS},
    {"FLUX_TASK_RANK", VARIABLE_RANK},
    {"SLURM_STEP_NUM_TASKS", VARIABLE_TASKS},
    {"SLURM_PROCID", VARIABLE_RANK},
};

const size_t variable_count = sizeof variables / sizeof *variables;

const struct variable *variable_of(const char *entry, size_t length)
{
    for (const struct variable *variable = variables; variable < variables + variable_count; variable++) {
        size_t same = 0;
        while (same < length && variable->name[same] && entry[same] == variable->name[same])
            same++;
        if (same < length && !variable->name[same] && entry[same] == '=')
            return variable;
    }
    return NULL;
}
