/* Everything that a sandbox may ask of its broker. */
#pragma once

#include "broker/desk.h"

extern const struct desk_operation sandbox_operations[];

void git_credential_get(struct client *client, const struct desk_request *request);
void git_credential_erase(struct client *client, const struct desk_request *request);
void git_sign(struct client *client, const struct desk_request *request);

void cloud_aws_process(struct client *client, const struct desk_request *request);
void cloud_aws_container(struct client *client, const struct desk_request *request);
void cloud_gcp_account(struct client *client, const struct desk_request *request);
void cloud_gcp_token(struct client *client, const struct desk_request *request);
void cloud_azure_token(struct client *client, const struct desk_request *request);
void cloud_oidc_get(struct client *client, const struct desk_request *request);
void cloud_docker_get(struct client *client, const struct desk_request *request);
void cloud_kubectl_get(struct client *client, const struct desk_request *request);

void agent_note(struct client *client, const struct desk_request *request);
void agent_ask(struct client *client, const struct desk_request *request);
void agent_hook(struct client *client, const struct desk_request *request);
