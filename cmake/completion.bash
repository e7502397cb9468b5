source <(softwarp completion bash)
