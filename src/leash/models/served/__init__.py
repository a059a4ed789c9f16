"""The weak backends that use a model server: SGLang, vLLM and llama.cpp."""
