__managed__ int elsewhere = 40;
