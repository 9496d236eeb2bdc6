function jobsight_hook()
%JOBSIGHT_HOOK Tell jobsight of the toolboxes that this session has used.
%   Call it from finish.m. It needs jobsight_send, which is built from jobsight_send.c.
try
    library = fullfile(fileparts(mfilename('fullpath')), '..', 'libjobsight-hook.so');
    features = license('inuse');
    for i = 1:numel(features)
        jobsight_send(library, sprintf('matlab\t%s\t%s\t%s', features(i).feature, strtok(version), matlabroot));
    end
catch
end
end
