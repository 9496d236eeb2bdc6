/* Where a site's packages keep things. The units in packaging/ name the same places. */
#pragma once

#define SITE_SETTINGS "/etc/jobsight/jobsight.conf"
#define NODE_TOKEN_NAME "node-token" /* beside the settings */
#define NODE_STORE "/var/lib/jobsight"
#define AGENT_STATE_ENDING ".agent" /* of its file in a store's state/, which others use too */
#define NODE_USER "jobsight"
#define SERVER_STORE "/var/lib/jobsight-server"
#define SERVER_USER "jobsight-server"
#define SERVER_SOCKET "/run/jobsight-server/socket"
