// The operator trainer::native, as a compiled program calls it. Inductor declares it `extern`.
AOTITorchError aoti_torch_cpu_native(const char* name, const AtenTensorHandle* inputs,
                                     int64_t input_count, const int64_t* lengths,
                                     int64_t result_count, const int64_t* sizes, int64_t,
                                     AtenTensorHandle* results) {
  const auto kernel = (void (*)(void**, const int64_t*))dlsym(RTLD_DEFAULT, name);
  if (!kernel) return AOTI_TORCH_FAILURE;
  std::vector<void*> tensors(input_count + result_count);
  for (int64_t i = 0; i < input_count; i++) {
    bool is_contiguous = false;
    aoti_torch_is_contiguous(inputs[i], &is_contiguous);
    if (!is_contiguous || aoti_torch_get_data_ptr(inputs[i], &tensors[i])) return AOTI_TORCH_FAILURE;
  }
  int64_t total = 0;
  for (int64_t i = 0; i < result_count; i++) total += lengths[i];
  const int64_t stride = 1;
  if (aoti_torch_empty_strided(1, &total, &stride, aoti_torch_dtype_float32(),
                               aoti_torch_device_type_cpu(), 0, results))
    return AOTI_TORCH_FAILURE;
  float* next = nullptr;
  aoti_torch_get_data_ptr(*results, (void**)&next);
  for (int64_t i = 0; i < result_count; next += lengths[i++]) tensors[input_count + i] = next;
  kernel(tensors.data(), sizes);
  return AOTI_TORCH_SUCCESS;
}
