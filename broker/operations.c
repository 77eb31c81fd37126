#include "broker/operations.h"

const struct desk_operation sandbox_operations[] = {
    {"git.get", git_credential_get},
    {"git.erase", git_credential_erase},
    {"git.sign", git_sign},
    {"aws.process", cloud_aws_process},
    {"aws.container", cloud_aws_container},
    {"gcp.account", cloud_gcp_account},
    {"gcp.token", cloud_gcp_token},
    {"azure.token", cloud_azure_token},
    {"oidc.get", cloud_oidc_get},
    {"docker.get", cloud_docker_get},
    {"kubectl.get", cloud_kubectl_get},
    {"agent.note", agent_note},
    {"agent.ask", agent_ask},
    {"agent.hook", agent_hook},
    {0},
};
