# shellcheck shell=bash
# A real S3 and STS server, and the clouds' own clients.
. scripts/tool.sh

conda_environment minio minio-server=2025.01.20.14.49.07
conda_environment cloud-clients awscli=2.36.47 google-auth=2.58.1 azure-identity=1.26.0 requests kubernetes-client
